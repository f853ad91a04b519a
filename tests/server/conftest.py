from support.devices import plugins_loaded_once  # noqa: F401
