name: python
manifests: ["**/pyproject.toml", "**/*.py"]
checks:
  - {
      when: [pytest.ini, conftest.py, pyproject.toml, setup.py, setup.cfg, tox.ini, requirements.txt],
      run: python3 -m pytest,
    }
tests: ["**/{test,tests}.py"]
oracle:
  - "**/{conftest,sitecustomize,usercustomize,pytest,unittest,noxfile}.py"
  - "{pytest,_pytest,unittest,pluggy}/**"
  - "**/{pytest.ini,.pytest.ini,pytest.toml,.pytest.toml,tox.ini,setup.cfg,.coveragerc,mypy.ini,ruff.toml}"
  - "**/*.{pth,pyc}"
  - "**/*.{dist,egg}-info/**"
  - "**/pyproject.toml#tool.pytest"
  - "**/pyproject.toml#tool.mypy"
  - "**/pyproject.toml#tool.ruff"
  - "**/pyproject.toml#project.entry-points.pytest11"
  - "**/{.venv,venv}/**"
reports:
  - when: "."
    unless: "--junit-?xml|no:junitxml"
    env: { PYTEST_ADDOPTS: "--junitxml={reports}/pytest.xml -o junit_family=xunit1" }
  - when: '-m unittest\b[^&|;<>]*$'
    append: "-v"
    line: '^(?<id>\w+ \([\w.]+\)) \.\.\. (?:(?<passed>ok)|(?<failed>FAIL|ERROR)|(?<skipped>skipped.*|expected failure))$'
syntax:
  - files: "**/*.py"
    assertion: '^\s*(?:assert\b|self\.assert\w*\(|with pytest\.raises|>>> )'
    declaration: '^\s*(?:async )?def test'
    inline: '^[ \t]*>>> .*(?:\n(?![ \t]*(?:"""|''''''|>>> |$)).*)*'
    exit: '\b(?:os\._exit|sys\.exit|exit|quit)\(0?\)|\braise SystemExit(?:\(0?\)|$)'
    noExit: None
unrunnable: ["^\\S*python[\\d.]*: No module named "]
litter: ["__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".venv/", "*.egg-info/"]
borrow: ["**/{.venv,venv}", "**/*.egg-info"]
dependencyFiles:
  - "**/pyproject.toml#project.dependencies"
  - "**/pyproject.toml#project.optional-dependencies"
  - "**/pyproject.toml#dependency-groups"
  - "**/{requirements*.txt,uv.lock,poetry.lock}"
setup:
  - { when: [uv.lock], run: uv sync }
  - when: [requirements.txt]
    run: "{ [ -x .venv/bin/python ] || python3 -m venv --system-site-packages .venv; } && .venv/bin/python -m pip install -q -r requirements.txt"
  - when: ["pyproject.toml#project.dependencies"]
    run: "{ [ -x .venv/bin/python ] || python3 -m venv --system-site-packages .venv; } && .venv/bin/python -m pip install -q -e ."
path: [.venv/bin, venv/bin]
toolchains: ["~/.local/share/uv/python", "~/.local/share/pipx"]
packageCaches: ["~/.cache/pip", "~/.cache/uv"]
env: [PIP_CERT, PIP_FIND_LINKS]
registries:
  hosts: [pypi.org, files.pythonhosted.org]
  env: [PIP_INDEX_URL, UV_DEFAULT_INDEX]
  files:
    - { file: /etc/pip.conf, pattern: '^index-url\s*=(.*)' }
    - { file: "~/.config/pip/pip.conf", pattern: '^index-url\s*=(.*)', as: PIP_INDEX_URL }
