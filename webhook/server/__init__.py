"""The HTTPS server, its probes, telemetry and life cycle."""
