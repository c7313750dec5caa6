"""The gradient of ln p(x, z) in z, as a forward computation that can be exported."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch._decomp import get_decompositions
from torch.fx.experimental import _config
from torch.fx.experimental.proxy_tensor import make_fx

from vaeserve_model.errors import TrainingError
from vaeserve_model.nn.row import Observation
from vaeserve_model.nn.vae import VAE

aten = torch.ops.aten


def trace_gradient(vae: VAE, x: Tensor, z: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    """The exporter cannot follow autograd, but it can follow a symbolic trace of its work."""

    def observed(x: Tensor) -> list[Any]:
        """This part does not depend on z, and a symbolic trace of it would take seconds."""
        seen = vae.likelihood.observe(x)
        return [seen.values, seen.known, seen.otherwise]

    def gradient(seen: list[Any], z: Tensor) -> Tensor:
        with torch.enable_grad():
            z = z.detach().requires_grad_()
            return torch.autograd.grad(vae.log_joint(Observation(*seen), z).sum(), z)[0]

    with torch.enable_grad():
        if not vae.decode(z.detach().requires_grad_()).requires_grad:
            raise TrainingError("the decoder passes no gradient back to z")

    names = [name for name in dir(aten) if name.endswith(("_backward", "_backward_data"))]
    names += ["_native_batch_norm_legit", "_native_batch_norm_legit_no_training"]
    table: dict[Any, Any] = get_decompositions([getattr(aten, name) for name in names])
    table[aten.softplus_backward.default] = lambda grad, x, beta, _: grad * (x * beta).sigmoid()
    table[aten.convolution_backward.default] = _convolution_backward
    table[aten.sgn.default] = torch.sign
    table[aten.detach.default] = torch.clone
    trace = make_fx(gradient, table, tracing_mode="symbolic", _allow_non_fake_inputs=True)
    # Sizes that happen to be equal, such as 5 rows and 5 columns, would be taken as one and frozen.
    with _config.patch(use_duck_shape=False):  # type: ignore[attr-defined]
        traced = trace(observed(x), z)
    traced.graph.eliminate_dead_code()
    _keep_sizes_dynamic(traced.graph)
    traced.recompile()
    return lambda x, z: traced(observed(x), z)


def _keep_sizes_dynamic(graph: fx.Graph) -> None:
    """The exporter follows sizes through Tensor's methods, and freezes those given to `aten`."""
    methods = {
        "sym_size": "size",
        "sym_numel": "numel",
        "view": "reshape",
        "_unsafe_view": "reshape",
    }
    for node in graph.nodes:
        name = getattr(node.target, "_opname", None)
        sized = any(isinstance(n.meta.get("val"), torch.SymInt) for n in node.all_input_nodes)
        if name == "_to_copy":
            node.op, node.target = "call_method", "to"
            node.kwargs = {"dtype": node.meta["val"].dtype}
        elif name in methods or (name and sized and hasattr(Tensor, name)):
            node.op, node.target = "call_method", methods.get(name, name)
        elif name and sized:
            node.target = getattr(torch, name)


def _convolution_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    _bias: object,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    _output_padding: object,
    groups: int,
    _wanted: object,
) -> tuple[Tensor, None, None]:
    """The gradient in a convolution's input is the transposed convolution, and vice versa."""
    axes = zip(x.shape[2:], weight.shape[2:], stride, padding, dilation, strict=True)
    unread = [0 if transposed else (n + 2 * p - d * (k - 1) - 1) % s for n, k, s, p, d in axes]
    arguments = stride, padding, dilation, not transposed, unread, groups
    return aten.convolution(grad, weight, None, *arguments), None, None
