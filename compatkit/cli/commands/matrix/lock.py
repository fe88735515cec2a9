from __future__ import annotations

import shlex

import click

from compatkit.cli import options, output
from compatkit.core.errors import CompatkitError
from compatkit.index.client import Index
from compatkit.index.settings import configured_settings
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.platforms import Platform
from compatkit.matrix.stacks import find_stack, load_stacks
from compatkit.verify.locks import lock_stack


@click.command("lock")
@options.stack_names
@options.platform("Only this one of each stack's platforms")
@click.option("--upgrade", is_flag=True, help="Do not keep the existing pins.")
@options.matrices
@options.as_json
def command(names: tuple[str, ...], platform: Platform | None, upgrade: bool, catalog: Catalog, as_json: bool) -> int:
    """Generate the locks of stacks; by default, of all in the last matrices folder.

    \b
    Example:
      compatkit matrix lock my-stack --matrices lab/matrices
    """
    stacks = [find_stack(catalog, name) for name in names]
    stacks = stacks or [
        stack for stack in load_stacks(catalog).values() if stack.document.source == catalog.sources[-1]
    ]
    settings = configured_settings()
    shipped, lab = Index(settings.main_index_only()), Index(settings)
    results = []
    for stack in stacks:
        for each in (known for known in stack.recipe.platforms if platform in (None, known)):
            try:
                index = shipped if stack.document.source == catalog.sources[0] else lab
                lock_stack(stack, each, catalog, index, upgrade=upgrade)
                error = None
            except CompatkitError as failure:
                error = f"{failure.message} {failure.hint}"
            results.append({"stack": stack.name, "platform": each, "path": stack.lock_path(each), "error": error})
            if not as_json:
                output.paragraph(f"{stack.name} {each}: {error or 'locked'}", fg="red" if error else None)
    failed = any(result["error"] for result in results)
    if as_json:
        output.print_json({"locks": results})
    elif failed or not results:
        output.next_advice("Correct the stack's file, or the choice of stacks and platform, and lock again.")
    else:
        output.next_step(shlex.join(["compatkit", "matrix", "verify", *names, *options.matrices_words(catalog)]))
    return int(failed)
