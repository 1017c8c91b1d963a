"""From a model's name, path, URL or repository to a choice that is known to work."""

from collections.abc import Callable
from pathlib import Path

import attrs

from promus_core.config import Config
from promus_core.errors import BrainError, ConfigError
from promus_core.models.catalog import ModelInfo, offered_models, reach
from promus_core.models.choosing import parse_spec, plan_model, save_model
from promus_core.models.download import Progress
from promus_core.models.hub import (
    Build,
    at_url,
    fetch_build,
    list_builds,
    machine_memory,
    recommend,
)
from promus_core.models.server import server_program, start_server


async def use_model(
    config: Config,
    spec: str,
    *,
    base_url: str | None = None,
    api_key_env: str | None = None,
    file: str | None = None,
    projector: str | None = None,
    context_window: int | None = None,
    fallback: bool = False,
    review: Callable[[Build], None] = lambda _build: None,
    progress: Progress = lambda *_: None,
) -> Config:
    """Like `choose_model`, and `spec` may also be a URL or a Hugging Face repository.

    A local model is downloaded, after `review`, and is saved only once its server has loaded it.
    A compatible server is asked which model it has, and how much that can hold.
    """
    provider, model = parse_spec(config, spec, base_url)
    if provider == "local":
        server_program()  # before a download of gigabytes
        model, projector = await _local_files(config.home, model, file, projector, review, progress)
    elif file:
        raise ConfigError("--file picks a file of a Hugging Face repository. Leave it out.")
    elif provider == "compatible":
        model, told = await _ask_server(config, model, base_url, api_key_env)
        context_window = context_window or told
    chosen = plan_model(
        config,
        f"{provider}:{model}",
        base_url=base_url,
        api_key_env=api_key_env,
        projector=projector,
        context_window=context_window,
    )
    if provider == "local":
        await start_server(config.home, chosen)
    return save_model(config, chosen, fallback=fallback)


async def _local_files(
    home: Path,
    source: str,
    file: str | None,
    projector: str | None,
    review: Callable[[Build], None],
    progress: Progress,
) -> tuple[str, str | None]:
    if projector and "://" in projector:
        remote = at_url(home, projector)
        await fetch_build(home, Build(remote.path.name, (remote,)), progress)
        projector = str(remote.path)
    if "://" not in source and (source.lower().endswith(".gguf") or source[:1] in "/.~"):
        return source, projector
    builds = await list_builds(home, source, file=file)
    is_named = len(builds) == 1 and (file or ":" in source)
    build = builds[0] if is_named else recommend(builds, machine_memory())
    if projector:
        build = attrs.evolve(build, projector=None)
    if not all(each.path.exists() for each in build.files):
        review(build)
    await fetch_build(home, build, progress)
    return str(build.parts[0].path), str(build.projector.path) if build.projector else projector


async def _ask_server(
    config: Config, model: str, base_url: str | None, api_key_env: str | None
) -> tuple[str, int | None]:
    try:
        offered = await offered_models(
            config, "compatible", base_url=base_url, api_key_env=api_key_env
        )
    except BrainError:
        if model:  # it may be down just now, or keep no list
            return model, None
        raise
    if not model and len(offered) != 1:
        raise ConfigError(f"The server has {len(offered)} models. Name one, as compatible:NAME.")
    model = model or offered[0].model
    told = next((each.context_window for each in offered if each.model == model), None)
    assumed = ModelInfo.of(attrs.evolve(reach(config, "compatible", base_url), model=model))
    return model, None if told == assumed.context_window else told
