"""Every message class, enum and enum value by its name. messages.pyi holds their types."""

from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

from stepscope.proto.pool import FILES, MESSAGE_TYPES

_names: dict[str, object] = dict(MESSAGE_TYPES)
for _file in FILES:
    for _enum in _file.enum_types_by_name.values():
        _names[_enum.name] = EnumTypeWrapper(_enum)
        _names.update({value.name: value.number for value in _enum.values})
for _class in MESSAGE_TYPES.values():
    _class.__module__ = __name__

globals().update(_names)
__all__ = sorted(_names)
