"""The project as a whole: its layers, its docs and its packaging."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest

import sparksplit as ss
from sparksplit.options.table import SPECS
from sparksplit.statistics.flags import FLAGS
from sparksplit.statistics.metrics import RANKING_COLUMNS
from tests.support import PROJECT

LAYERS = [
    "version limits errors progress",
    "options schema",
    "splitting",
    "counting",
    "statistics sources",
    "engines",
    "algorithms reports",
    "storage",
    "results",
    "api publishing",
    "nightly ml",
    "__init__",
    "cli",
    "__main__",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
MODULES = {
    ".".join(path.relative_to(PROJECT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (PROJECT / "sparksplit").rglob("*.py")
}


def imports_of(module):
    """All of them: those inside functions and under TYPE_CHECKING too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def layer(module):
    return [*module.split("."), "__init__"][1]


def test_imports_point_one_way():
    own_imports = {module: {name for name in imports_of(module) if name in MODULES} for module in MODULES}
    for module, imported in own_imports.items():
        upward = [
            name for name in imported if layer(name) != layer(module) and LEVEL[layer(name)] >= LEVEL[layer(module)]
        ]
        assert upward == [], module
    TopologicalSorter(own_imports).prepare()  # raises on a cycle, even within one layer


@pytest.mark.parametrize(
    ("libraries", "layers"),
    [
        ("pyspark", "sources engines algorithms storage results publishing cli ml"),
        ("jinja2 markupsafe rich IPython", "reports"),
        ("matplotlib", "reports results"),
    ],
)
def test_libraries_stay_in_their_layers(libraries, layers):
    users = {
        layer(module) for module in MODULES for name in imports_of(module) if name.split(".")[0] in libraries.split()
    }
    assert users and users <= set(layers.split())


def test_reports_cannot_reach_data():
    reached = {
        layer(name)
        for module in MODULES
        if layer(module) == "reports"
        for name in imports_of(module)
        if name in MODULES
    }
    assert not reached & {"sources", "engines"}


def test_every_public_name_exists():
    assert all(getattr(ss, name) for name in ss.__all__)


def test_the_docs_name_every_option_measure_and_flag():
    options, measures = ((PROJECT / "docs" / name).read_text("utf-8") for name in ("options.md", "measures.md"))
    assert [name for name in SPECS if f"`{name}`" not in options] == []
    assert [name for name in (*RANKING_COLUMNS, *FLAGS) if f"`{name}`" not in measures] == []


PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^):#]+)[^):]*\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python\n" in page.read_text("utf-8")], ids=lambda page: page.name
)
def test_python_examples_run(page, spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run([sys.executable, PROJECT / "examples" / "make_churn.py", "--rows", "12000"], check=True)
    names = {"spark": spark}
    for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        exec(code.replace('"build/', f'"{tmp_path}/build/'), names)  # the JVM does not follow chdir
    assert names["ss"] is ss


def test_a_built_wheel_ranks_without_the_checkout_java_or_pyspark(tmp_path):
    pytest.importorskip("build")
    pytest.importorskip("hatchling")
    subprocess.run([sys.executable, "-m", "build", "-wno", tmp_path, PROJECT], check=True, capture_output=True)
    (tmp_path / "t.csv").write_text("x,y\n1,a\n2,a\n3,b\n4,b\n")
    program = (
        f"import sys; sys.path.insert(0, {str(next(tmp_path.glob('*.whl')))!r}); sys.modules['pyspark'] = None\n"
        "from sparksplit.cli import main; assert '.whl' in main.__file__\n"
        "main.main(['rank', 't.csv', '--label', 'y', '--report', 'r.html'])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env={"PATH": "", "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert "<= 2" in done.stdout, done.stderr
    assert ".sparksplit table" in (tmp_path / "r.html").read_text("utf-8")
