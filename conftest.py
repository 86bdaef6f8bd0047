"""pytest puts this file's folder on sys.path, which lets the tests import `tests.support`.

The plugin is not named here: it loads through its entry point, as it does in a user's project.
"""
