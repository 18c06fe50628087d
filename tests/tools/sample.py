"""A small book that uses every construct, for the tests of the site and the course."""

import os
import shutil
import subprocess
import sys

import jupytext
import nbformat

from tools.execution.kernel import SINGLE_THREAD_ENVIRONMENT
from tools.paths import ROOT
from tools.source import pages

CHAPTER = r"""(ch-01)=
# Roots

See {ref}`sec-01-sums`, {numref}`ex-01-cube`, {cite:t}`gauss` and {cite:p}`gauss,three`.

```{code-cell} ipython3
:tags: [setup]

import matplotlib.pyplot as plt

from mclib.notebook import quote
```

```{code-cell} ipython3
:tags: [parameters]

seed = 0
```

(sec-01-sums)=
## Sums

:::{prf:theorem} Pairs, $n \ge 1$
:label: thm-01-sum
If $a +
b = n$, then

$$
\sum_k k  % a comment
= n(n+1)/2.
$$ (eq-01-sum)
:::

:::{prf:remark}
It has no label, and ``{eq}`eq-01-sum` `` gives {eq}`eq-01-sum`.
:::

:::::{grid} 1 1 2 2
::::{grid-item-card} Left
1. By {prf:ref}`thm-01-sum`.
::::
::::{grid-item-card} Right
| Norm | Value |
|---|---|
| $\\|x\\|$ | {glue:text}`total` |
::::
:::::

```{code-cell} ipython3
---
tags: [hide-input]
mystnb:
  figure:
    name: fig-01-line
    caption: |
      It ends at {glue:text}`total`.
---
quote(total=55)
plt.plot([0, 55])
plt.show()
```

## Exercises

:::{exercise} Odd (by hand)
:label: ex-01-odd
Use {numref}`fig-01-line`.
:::

```{solution-start} ex-01-odd
:class: dropdown
```
The secretprose, with its {download}`table <data/answers.csv>`, says

$$
secretformula
$$ (eq-01-inner)

```{code-cell} ipython3
print("secret" + "output")
plt.plot([3, 1, 2])
plt.show()
```
```{solution-end}
```

:::{exercise} Cube (by computer)
:label: ex-01-cube
Write `cube(x)`, which is

$$
x^3.
$$ (eq-01-cube)
:::

```{solution-start} ex-01-cube
:class: dropdown
```

```{code-cell} ipython3
---
tags: [answer]
mistakes:
  - ["**3", "**2"]
---
def cube(x):
    ### BEGIN SOLUTION
    secretanswer = x**3
    return secretanswer
    ### END SOLUTION
```

```{code-cell} ipython3
:tags: [check]

assert cube(1) == 1
### BEGIN HIDDEN TESTS
assert cube(2) == 8, "secretcheck"
### END HIDDEN TESTS
```
```{solution-end}
```

:::{exercise} Short (by hand)
:label: ex-01-short
Why?
:::

:::{solution} ex-01-short
The secretshort one.
:::

## Sources

The closingwords, with {download}`a notebook <extra.ipynb>` and
{download}`the wheel </mclib-0.1.0-py3-none-any.whl>`.

```{image} photo.png
:alt: A photograph
```
"""
# Further exercises, which use all that an author can add to one.
MORE_EXERCISES = r"""
:::{exercise} Root (by computer)
:label: ex-01-root
Write `root(x)`. **Do not call** `math.sqrt` or
`mclib.run`. You may call `abs`.

```{hint}
:class: dropdown
Try a power of $x$.
```

**Question (1 mark).** Why is it real?
:::

```{solution-start} ex-01-root
:class: dropdown
```

```{code-cell} ipython3
---
tags: [answer]
mistakes:
  - ["0.5", "0.25"]
---
def root(x):
    ### BEGIN SOLUTION
    return x**0.5
    ### END SOLUTION
```

```{code-cell} ipython3
:tags: [check]

assert root(4) == 2, "the root of 4 is 2"
```

**Answer.** The secretreason.

:::{admonition} Marking guide
- 1 mark: the secretguide.
:::
```{solution-end}
```

:::{exercise} Long (by hand)
:label: ex-01-long
:points: 5
Prove it.
:::

::::{solution} ex-01-long
The secretproof.

:::{admonition} Marking guide
- 4.5 marks: the idea.
- 0.5 marks: the rest.
:::
::::

:::{exercise} Halving (project)
:label: ex-01-halving
We halve.

**Step 1 (2 marks).** Write `half(x)`.

**Step 2 (3 marks).** Write `halves(x)`, which halves none, one and two times.

**Step 3 (4 marks).** Plot them.

**Step 4 (1 mark).** Conclude.
:::

```{solution-start} ex-01-halving
:class: dropdown
```
**Step 1.**

```{code-cell} ipython3
---
tags: [answer]
mistakes:
  - ["/ 2", "/ 3"]
---
def half(x):
    ### BEGIN SOLUTION
    return x / 2
    ### END SOLUTION
```

```{code-cell} ipython3
:tags: [check]

assert half(4) == 2
```

**Step 2.** Use it twice.

```{code-cell} ipython3
---
tags: [answer]
mistakes:
  - ["[x, ", "["]
---
def halves(x):
    ### BEGIN SOLUTION
    return [x, half(x), half(half(x))]
    ### END SOLUTION
```

```{code-cell} ipython3
:tags: [check]

assert halves(4) == [4, 2, 1]
```

**Step 3.**

```{code-cell} ipython3
---
tags: [answer]
mystnb:
  image:
    alt: A falling line.
---
### BEGIN SOLUTION
plt.plot(halves(8), label="secretcurve")
plt.show()
### END SOLUTION
```

:::{admonition} Marking guide
- 4 marks: a secretline that falls.
:::

**Step 4.** The secretconclusion.

:::{admonition} Marking guide
- 1 mark: any.
:::
```{solution-end}
```

"""
EXTENDED_CHAPTER = CHAPTER.replace("## Sources", f"{MORE_EXERCISES}## Sources")
INDEX = """\
# A small book

See {ref}`mclib-run` and {ref}`mclib-run-class`.

## Reference

```{entries}
run
Run
geometry.*
```
"""
BIBLIOGRAPHY = r"""
@book{gauss, author = {Gau{\ss}, Carl}, title = {Sums}, publisher = {P}, year = 1801,
  url = {https://example.org/a_b}}
@misc{three, author = {A. One and B. Two and C. Three}, title = {More}, year = 1900,
  doi = {10.1/c}}
"""
TOC = """\
format: jb-book
root: chapters/index
parts:
  - caption: Part
    numbered: true
    chapters:
      - file: chapters/part1/01-roots
  - caption: Back
    chapters:
      - file: chapters/works
"""


def parse_notebook(text=CHAPTER):
    return jupytext.reads(text, fmt="md:myst")


def build_code_notebook(*sources):
    """Build a notebook of code cells, of which the first holds the parameters."""
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    cells[0].metadata.tags = ["parameters"]
    return pages.build_notebook(cells)


def copy_build_inputs(directory, source=ROOT):
    """Copy all that a build needs except the chapters and the table of contents."""
    files = "LICENSE Makefile README.md _config.yml pyproject.toml requirements.lock"
    for name in files.split():
        shutil.copy(source / name, directory)
    for name in ("_static", "mclib", "tools"):
        shutil.copytree(source / name, directory / name)


def write_book(directory, chapter=CHAPTER):
    """Write a book of the sample chapter, with the real tools and library."""
    (directory / "chapters/part1").mkdir(parents=True)
    copy_build_inputs(directory)
    (directory / "_toc.yml").write_text(TOC)
    (directory / "chapters/index.md").write_text(INDEX)
    assets = directory / "chapters/part1"
    shutil.copy(ROOT / "mclib/data/camera.png", assets / "photo.png")
    nbformat.write(nbformat.v4.new_notebook(), assets / "extra.ipynb")
    (assets / "data").mkdir()
    (assets / "data/answers.csv").write_text("secretfile")
    (assets / "unused.txt").write_text("secretdraft")
    (directory / "chapters/works.md").write_text("# Works\n\n```{bibliography}\n```\n")
    (directory / "chapters/works.bib").write_text(BIBLIOGRAPHY)
    (directory / "chapters/part1/01-roots.md").write_text(chapter)
    return directory


def run_tool(book, name, **options):
    """Run a tool as make would, without the options of the make that runs the tests."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    env = {"PATH": path, "HOME": os.environ.get("HOME", str(book)), **options}
    env |= SINGLE_THREAD_ENVIRONMENT
    command = [sys.executable, "-m", f"tools.{name}"]
    process = subprocess.run(command, cwd=book, env=env, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout
