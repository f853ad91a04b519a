PYTHON ?= python3
# Another Python gets an environment of its own, such as .venv-python3.15.
VENV ?= .venv$(if $(filter-out python3,$(PYTHON)),-$(notdir $(PYTHON)))
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --prefer-binary --constraint constraints.txt --editable
BASE := $(VENV)/.base
INSTALLED := $(VENV)/.installed
AGENTS := .agents-under-test
NPM_INSTALL := PATH="$(CURDIR)/$(AGENTS)/node/bin:$$PATH" npm install --ignore-scripts --no-package-lock --no-audit --no-fund

.PHONY: setup demo references screenshot test test-all test-windows soak fuzz lint wheels agents older-agents recipes git llama model benchmark constraints clean

setup: $(INSTALLED)

# Enough for the demo and the quick tests. Compiling every module would take longer than installing.
$(BASE): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) '.[test]'
	touch $@

$(INSTALLED): $(BASE)
	$(INSTALL) '.[dev]'
	touch $@

demo: $(BASE)
	$(BIN)/python scripts/demo.py

references: setup
	$(BIN)/python scripts/references.py
	PYTHONPATH=tests $(BIN)/python tests/promises/interface.py

screenshot: setup
	$(BIN)/python scripts/screenshot.py

test: $(BASE)
	FLEET_MEMORY_TESTS_SHARE=$(SHARE) $(BIN)/python -m pytest --numprocesses auto -m 'not slow'

# The tests that need real agents, the embedding model or Chromium skip without them, with the reason.
test-all: setup
	-@$(MAKE) --no-print-directory agents older-agents recipes
	-@$(MAKE) --no-print-directory model
	$(BIN)/python -m pytest --numprocesses auto $(if $(ONLY),-m '$(ONLY)')

# With SHARE=4, a quarter of the tests that are not about Windows.
test-windows: $(AGENTS)/wine/.installed
	FLEET_MEMORY_TESTS_SHARE=$(SHARE) $(BIN)/python tests/wine/run.py --on-each-core $(AGENTS)/wine \
		venv/Scripts/python.exe -X utf8 -m pytest -p no:cacheprovider -rfE -m 'not slow'

$(AGENTS)/wine/.installed: tests/wine/install.sh pyproject.toml constraints.txt tests/agents/package.json | $(INSTALLED)
	tests/wine/install.sh $(@D) $(BIN)/uv
	touch $@

# Sessions, seconds and a seed.
soak: model
	FLEET_MEMORY_TESTS_SOAK="32 600 $(or $(SEED),1)" $(BIN)/python -m pytest tests/test_soak.py -s -o faulthandler_timeout=0

fuzz: setup
	FLEET_MEMORY_TESTS_EXAMPLES=20000 $(BIN)/python -m pytest -m fuzz --numprocesses auto -o faulthandler_timeout=1800

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/windows
	$(BIN)/lint-imports

wheels: setup
	$(BIN)/python scripts/wheels.py

agents: $(AGENTS)/.installed

# Some agents need Node 22. It comes from conda-forge unless this machine's is new enough.
$(AGENTS)/node/bin/node:
	mkdir -p $(AGENTS)
	if node -e 'const [a, b] = process.versions.node.split("."); process.exit(+(a * 100 + +b < 2219))'; then \
		mkdir -p $(@D) && ln -s "$$(command -v node)" $@; \
	else \
		micromamba create --yes --quiet --prefix $(CURDIR)/$(AGENTS)/node --override-channels \
			--channel conda-forge nodejs=22; \
	fi

$(AGENTS)/.installed: tests/agents/package.json | $(AGENTS)/node/bin/node
	cp $< $(AGENTS)/package.json
	$(NPM_INSTALL) --prefix $(AGENTS)
	touch $@

older-agents: $(AGENTS)/older/.installed

$(AGENTS)/older/.installed: tests/agents/older.json | $(AGENTS)/node/bin/node
	mkdir -p $(@D) && cp $< $(@D)/package.json
	$(NPM_INSTALL) --prefix $(@D)
	touch $@

# The agent frameworks of examples/own_agents, apart, so that none becomes a dependency.
recipes: $(AGENTS)/recipes/.installed

$(AGENTS)/recipes/.installed: examples/own_agents/requirements.txt pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --prefer-binary --requirement $< --editable .
	# It needs an older MCP package than we do, and only starts our server.
	$(@D)/bin/python -m pip install --quiet --no-compile --no-warn-conflicts --upgrade --target $(@D)/mcp-client langchain-mcp-adapters==0.3.2
	touch $@

model: $(AGENTS)/.model

$(AGENTS)/.model: fleet_memory/recall/profiles.py | $(INSTALLED)
	$(BIN)/python benchmarks/install.py $(AGENTS)
	touch $@

benchmark: setup
	@test -n "$(LOCOMO)" || { echo "Usage: make benchmark LOCOMO=task.json"; exit 2; }
	$(BIN)/python benchmarks/install.py $(AGENTS) --peers
	$(BIN)/python benchmarks/run.py $(LOCOMO) --tools $(AGENTS) $(if $(NOTES),--notes $(NOTES)) \
		$(if $(TALKS),--talks $(TALKS)) $(if $(CUES),--cues $(CUES)) $(if $(ONLY),--only $(ONLY))

# One that knows reftables.
git: $(AGENTS)/git/bin/git

$(AGENTS)/git/bin/git:
	micromamba create --yes --quiet --prefix $(CURDIR)/$(AGENTS)/git --override-channels \
		--channel conda-forge 'git>=2.48'

llama: $(AGENTS)/llama/bin/llama-cli $(AGENTS)/small.gguf

$(AGENTS)/llama/bin/llama-cli:
	micromamba create --yes --quiet --prefix $(CURDIR)/$(AGENTS)/llama --override-channels \
		--channel conda-forge 'llama.cpp=9222=cpu*'

$(AGENTS)/small.gguf: | $(INSTALLED)
	$(BIN)/python tests/support/small_model.py $@

# Pins the newest versions that fit pyproject.toml, for every system and Python. onnxruntime is
# left to its upper bound, since older Macs need an older one.
constraints: setup
	$(BIN)/uv pip compile pyproject.toml --quiet --extra dev --universal --python-version 3.11 --upgrade \
		--no-emit-package onnxruntime --no-header --no-annotate --output-file constraints.txt

clean:
	rm -rf .venv .venv-* $(AGENTS) dist
