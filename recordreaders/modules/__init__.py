"""Users' Python, XSLT and XQuery, applied to documents. Modules change a workspace, and never a store."""
