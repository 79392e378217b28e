"""A Django site with Celery tasks, which tests install as a package."""
