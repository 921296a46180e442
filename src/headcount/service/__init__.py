"""`headcount serve`: rooms, their history, a web page and building outputs."""
