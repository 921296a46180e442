"""Setting up rooms from the web page: forms, previews and ONVIF cameras."""
