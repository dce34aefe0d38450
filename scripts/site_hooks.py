"""Gives MkDocs the pages that lie beside docs/. The README becomes the site's home page."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

PAGES = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add each page as if it were in docs/."""
    root = Path(config.docs_dir).parent

    def relink(link: re.Match[str]) -> str:
        path = link["target"].partition("#")[0]
        is_source = path and path not in PAGES and not path.startswith("docs/") and (root / path).exists()
        # The site does not have the source's other files, so a link to one keeps only its text.
        return link["text"] if is_source else f"[{link['text']}]({link['target'].removeprefix('docs/')})"

    for name in PAGES:
        text = re.sub(r"\[(?P<text>[^]]*)\]\((?P<target>[^)\s]+)\)", relink, (root / name).read_text("utf-8"))
        files.append(File.generated(config, name, content=text))
    return files
