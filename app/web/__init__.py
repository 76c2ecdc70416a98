"""The Flask application: views, view models, templating and WSGI middleware."""
