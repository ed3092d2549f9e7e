"""Copying documents from one store to another."""
