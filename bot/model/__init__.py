"""Define the data types and text helpers that all other packages share. Imports none of them."""
