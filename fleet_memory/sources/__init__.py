"""Imports and exports that the user asks for, and what becomes of projects."""
