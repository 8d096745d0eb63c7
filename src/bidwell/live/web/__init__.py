"""HTTP: connections, routes, and who may call them."""
