"""Self-contained HTML pages from Jinja templates, in which every value is escaped.

A template lives in the `templates` folder of its package, and may extend or include those of this one.
"""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from abccont.files import text_to_bytes


def render_page(package: str, template: str, **values: object) -> str:
    """Fill in a template of `package`, such as "abccont.evaluation"."""
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("abccont.render")])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.get_template(template).render(**values)
    return text_to_bytes(page).decode("utf-8", "replace")  # A title may hold bytes that are not UTF-8.
