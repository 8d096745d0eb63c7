"""What people use to run the server: campaigns in the store, the API, and the figures of the dashboard."""
