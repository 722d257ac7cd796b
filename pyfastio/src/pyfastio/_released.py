"""Where the classes are now that pickles from release f51f40a name."""

from ._base.old_modules import keep_old_modules

keep_old_modules(
    "pyfastio",
    {
        "._clips": "._data.fields",
        "._errors": "._base.errors",
        "._fields": "._data.fields",
        "._memory": "._system.memory",
        "._pack": "._packing.pack",
        "._replacing": "._engine.replacing",
        "._user": "._pipeline",
        "._user.step": "._pipeline.user_step",
    },
)
