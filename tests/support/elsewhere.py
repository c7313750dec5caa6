"""A second device for a machine that has only a CPU. Like a GPU, it will not mix with the CPU."""

from contextlib import contextmanager
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
aten = torch.ops.aten


class Elsewhere(torch.Tensor):
    """It says that it is on `DEVICE`, and has its values on the CPU."""

    @staticmethod
    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        return cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=DEVICE, **layout
        )

    def __init__(self, held):
        self.held = held

    def __deepcopy__(self, memo):
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        copy.__dict__.update({k: v for k, v in self.__dict__.items() if k != "held"})
        return memo.setdefault(id(self), copy)

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise AssertionError("it was used outside `second_device`")


class _Strict(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        away = {id(tensor.held): tensor for tensor in tensors if isinstance(tensor, Elsewhere)}
        at_home = [
            tensor for tensor in tensors if not isinstance(tensor, Elsewhere) and tensor.dim()
        ]
        # CUDA takes a lone number from the CPU, a copy, and an index.
        if away and at_home and operator not in (aten.copy_.default, aten.index.Tensor):
            raise AssertionError(f"{operator} was given tensors on two devices")
        stays_away = bool(away) and not (
            at_home and operator is aten.copy_.default and args[0] is at_home[0]
        )
        if kwargs.get("device"):
            stays_away, kwargs["device"] = kwargs["device"] == DEVICE, torch.device("cpu")
        args, kwargs = tree_map_only(Elsewhere, lambda tensor: tensor.held, (args, kwargs))
        result = operator(*args, **kwargs)
        if not stays_away:
            return result
        return tree_map_only(
            torch.Tensor, lambda t: away[id(t)] if id(t) in away else Elsewhere(t), result
        )


class _Generator(torch.Generator):
    device = DEVICE

    def __new__(cls, device):
        return super().__new__(cls)

    def __init__(self, device):
        assert device == DEVICE


@contextmanager
def second_device():
    def tensor(data, device=None, real=torch.tensor, **options):
        return real(data, **options).to(device)  # on "meta", the real one would drop the values

    with (
        mock.patch("torch.Generator", _Generator),
        mock.patch("torch.tensor", tensor),
        mock.patch("torch.optim.adam._device_dtype_check_for_fused"),
        mock.patch("torch.nn.utils.clip_grad._device_has_foreach_support"),
        _Strict(),
    ):
        yield DEVICE
