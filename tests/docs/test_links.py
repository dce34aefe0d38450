"""Every relative link leads to a file, and to a heading in it."""

import pytest

from docs.pages import GENERATED, PAGES, anchors, links, name_of, text_of


def broken_links(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(text_of(target)))

    return [link for link in links(text_of(page)) if not resolves(link)]


@pytest.mark.parametrize("page", [*PAGES, *GENERATED], ids=name_of)
def test_links_resolve(page):
    assert broken_links(page) == []


def test_planted_faults_are_caught(tmp_path):
    (tmp_path / "b.md").write_text("## Zhang's `run.json`\n## Twice\n## Twice\n```sh\n# comment\n```\n")
    sound = ["b.md", "b.md#zhangs-runjson", "b.md#twice-1", "#own", "https://example.org/absent"]
    faulty = ["c.md", "b.md#twice-2", "b.md#comment", "b.md#own", "#twice"]
    text = "".join(f"[two\nlines]({link})\n" for link in sound + faulty)
    (tmp_path / "a.md").write_text(f'# Own\n{text}`f[0](x)`\n<img src="absent.svg">\n')
    assert broken_links(tmp_path / "a.md") == [*faulty, "absent.svg"]
