"""Kubernetes' JSON, declared only as far as scheduling reads it.

The decoder skips every field that is not declared here, so env values, commands and all but a few named
annotations never become Python objects, let alone reach the database or a log.
"""
