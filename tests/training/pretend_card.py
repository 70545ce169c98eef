"""A second device that computes on the CPU, and refuses what CUDA would refuse."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CARD = torch.device("meta")  # only its name is borrowed
_MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}


def _is_on_card(tensor):
    return hasattr(tensor.untyped_storage(), "on_card")


def _placed(result):
    for each in tree_leaves(result):
        if isinstance(each, Tensor):
            each.untyped_storage().on_card = True
    return result


class PretendCard(TorchFunctionMode):
    """Marks the memory of whatever is moved to `CARD`, made there, or worked out from something there."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = dict(options or {}), function.__name__
        tensors = [each for each in tree_leaves((arguments, options)) if isinstance(each, Tensor)]
        on_card = any(map(_is_on_card, tensors))
        if function == Tensor.device.__get__ and on_card:
            return CARD
        if name in ("to", "cpu"):
            places = [torch.device(each) for each in arguments[1:] if isinstance(each, str | torch.device)]
            if name == "cpu" or places:
                if (places == [CARD]) == on_card and not options.get("copy"):
                    return arguments[0]
                return _placed(arguments[0].clone()) if places == [CARD] else arguments[0].clone()
        if options.get("device") is not None and torch.device(options["device"]) == CARD and name != "_parse_to":
            return _placed(function(*arguments, **options | {"device": "cpu"}))
        if not on_card or name in _MAY_MIX:
            return function(*arguments, **options)
        if name in ("__getitem__", "__setitem__"):  # an index may stay behind, but may not go ahead
            tensors = [arguments[0], *(each for each in arguments[2:] if isinstance(each, Tensor))]
        assert all(_is_on_card(each) or not each.dim() for each in tensors), f"{name} mixes devices"
        assert name not in ("numpy", "__array__", "linalg_eigh"), f"{name} is for the CPU"
        assert name != "interpolate" or tensors[0].is_floating_point(), "CUDA resizes no integers"
        return _placed(function(*arguments, **options))
