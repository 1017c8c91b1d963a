"""OpenTelemetry spans. They carry names, counts and outcomes, never what was said."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace

_tracer = trace.get_tracer("promus")


@contextmanager
def span(operation: str, subject: str) -> Iterator[trace.Span]:
    """A span named by the GenAI conventions. It costs next to nothing until a provider is set."""
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        yield trace.INVALID_SPAN
        return
    with _tracer.start_as_current_span(
        f"{operation} {subject}",
        attributes={"gen_ai.operation.name": operation},
        record_exception=False,  # an exception's text may quote a message
        set_status_on_exception=False,
    ) as current:
        try:
            yield current
        except Exception as error:
            current.set_attribute("error.type", type(error).__name__)
            current.set_status(trace.StatusCode.ERROR)
            raise
