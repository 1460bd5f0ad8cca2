"""The study's report: its tables, its figures and the page that holds them."""
