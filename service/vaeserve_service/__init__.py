"""Bundle -> HTTP: routes, wire formats, batching, health and metrics."""
