"""Reading runs for pages and the API, limited to what each user may see, and starting test runs."""
