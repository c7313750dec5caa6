"""How much one request may ask for."""

from pydantic import Field

from vaeserve_model.data.signature import Signature
from vaeserve_model.errors import InputError
from vaeserve_model.frozen import Frozen
from vaeserve_model.operations.base import AnyOperation
from vaeserve_model.runtime.runtime import Runtime

MOST_PYRAMID_NOISE = 2**20  # samples × latents, which are all drawn at once and then cached


class Limits(Frozen):
    max_body_bytes: int = Field(64 * 2**20, ge=1, description="The size of a request's body.")
    max_rows: int = Field(100_000, ge=1, description="The rows of a request.")
    max_samples: int = Field(10_000, ge=1, description="The `samples` option.")
    max_refine: int = Field(10_000, ge=0, description="The `refine` option.")
    max_work: int = Field(5_000_000, ge=1, description="A request's passes × `work_per_pass`.")
    max_reply_values: int = Field(20_000_000, ge=1, description="The numbers in a reply.")

    def check_options(self, operation: AnyOperation) -> None:
        for name, most in (("samples", self.max_samples), ("refine", self.max_refine)):
            if (getattr(operation, name, 0) or 0) > most:
                raise InputError(f"option '{name}' is past its limit of {most:,}; ask for fewer")

    def check_rows(self, rows: int) -> None:
        if rows > self.max_rows:
            raise InputError(f"there are more than the limit of {self.max_rows:,} rows; send fewer")
        if not rows:
            raise InputError("there are no rows; send at least one")

    def check_work(
        self, operation: AnyOperation, runtime: Runtime, rows: int, charged: int
    ) -> None:
        """Of so many rows, `charged` count towards the work."""
        self.check_rows(rows)
        operation.check(runtime)
        most = MOST_PYRAMID_NOISE // runtime.latent_dim
        if runtime.manifest.global_latents and (getattr(operation, "samples", 0) or 0) > most:
            raise InputError(
                f"option 'samples' is past the limit of {most:,} for a model with "
                f"{runtime.latent_dim:,} latents; ask for fewer"
            )
        fitting = rows_within(self.max_work // runtime.work_per_pass, operation, runtime)
        if charged > fitting:
            passes = operation.fixed_passes(runtime) + charged * operation.passes(runtime)
            raise InputError(
                f"the request's work is {passes * runtime.work_per_pass:,} on this model, past "
                f"the work limit of {self.max_work:,}; {_remedy(operation, runtime, fitting)}"
            )
        answered = max(1, rows - operation.unanswered)
        self.check_reply(answered * operation.reply_values(runtime))

    def check_reply(self, values: int) -> None:
        if values > self.max_reply_values:
            raise InputError(
                f"the reply would hold more than the limit of {self.max_reply_values:,} values; "
                "ask for fewer rows"
            )


def rows_within(passes: int, operation: AnyOperation, model: Signature) -> int:
    """The most rows for which an operation takes no more than so many passes."""
    return max(0, (passes - operation.fixed_passes(model)) // operation.passes(model))


def _remedy(operation: AnyOperation, model: Signature, fitting: int) -> str:
    """Each way to bring a request within the limit."""
    remedies = [f"keep to {fitting:,} row{'s' * (fitting > 1)} a request"] if fitting else []
    passes = operation.passes(model)
    for name, value in operation.model_dump(exclude_defaults=True).items():
        if (
            operation.model_copy(update={name: 1 if name == "samples" else 0}).passes(model)
            < passes
        ):
            remedies.append(f"leave out '{name}'" if value is True else f"lower '{name}'")
    return ", or ".join(remedies) or "the service needs a higher --max-work"
