"""The bundled scenes and studies."""
