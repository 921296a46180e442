"""From heads in pictures to the people in a room: zones, steadying and totals."""
