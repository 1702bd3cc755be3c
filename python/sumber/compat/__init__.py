"""Every adjustment that Sumber makes to the stock PySpark client, each with its reason."""
