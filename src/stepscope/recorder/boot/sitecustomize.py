"""Loads the hook into every Python that finds this folder on PYTHONPATH, then steps aside.

Any Python that the program starts runs this file, however old, so it uses no recent syntax.
"""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]

if sys.hexversion >= 0x03070000:
    import importlib.util

    if os.environ.get("STEPSCOPE_RECORD"):
        # Under a name of its own, since the interpreter may have another stepscope or none.
        _spec = importlib.util.spec_from_file_location(
            "_stepscope_hook", os.path.join(os.path.dirname(_here), "hook", "__init__.py")
        )
        if _spec and _spec.loader:
            sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
            _spec.loader.exec_module(sys.modules[_spec.name])
            importlib.import_module("_stepscope_hook.imports").record_on_import()

# The sitecustomize that this one hides runs next, and takes its place in sys.modules.
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this)
