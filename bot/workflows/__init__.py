"""Parse GitHub Actions workflow files: their jobs, matrices and expressions."""
