"""Define the database tables, and the queries on them."""
