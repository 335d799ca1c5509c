# Four environments, each built on first use; docs/contributing.md says what each holds.

DEBIAN_PYTHON := /usr/bin/python3
QIIME_PACKAGES := qiime q2cli q2-types q2templates q2-feature-table q2-metadata python3-venv
ENVIRONMENTS := .venv .venv-2024 .venv-rachis .venv-plain
SCIENCE := reads models groups otu contaminants richness study stats sequences abundance common
SCIENCE_TESTS := $(addprefix tests/,$(SCIENCE))
BOTH_CORES := --no-print-directory --jobs 2 --output-sync=target
# The tests' matrices are small, and a pool of threads only slows them.
export OMP_NUM_THREADS := 1

pytest = NUMBA_CACHE_DIR=$(CURDIR)/$(1)/numba $(1)/bin/python -m pytest -p no:cacheprovider

.PHONY: test quick lint demo clean qiime-packages browser test-oldest test-reports test-2024 test-rachis test-plain

test: browser $(addsuffix /ready,$(ENVIRONMENTS))
	@$(MAKE) $(BOTH_CORES) test-oldest test-2024 test-reports test-plain test-rachis lint

quick: .venv/ready
	@$(MAKE) $(BOTH_CORES) $(addprefix quick-,$(SCIENCE)) lint

quick-%:
	$(call pytest,.venv) tests/$*

test-oldest:
	.venv/bin/qiime dev refresh-cache
	$(call pytest,.venv) --ignore tests/test_tutorial.py --ignore tests/reports

test-reports:
	$(call pytest,.venv) tests/reports

test-2024:
	.venv-2024/bin/qiime dev refresh-cache
	$(call pytest,.venv-2024) $(SCIENCE_TESTS) tests/test_tutorial.py

test-rachis:
	$(call pytest,.venv-rachis) tests/plugin tests/test_imports.py tests/test_tutorial.py

test-plain:
	NUMBA_BOUNDSCHECK=1 $(call pytest,.venv-plain) $(SCIENCE_TESTS) --doctest-modules $(addprefix q2_dbotu/,$(SCIENCE) reports)

demo: demo/ready
	@echo "The results are in demo/, and docs/guide/tutorial.md explains them. Open the reports in a browser:"
	@ls demo/reports/*/index.html

demo/ready: .venv/ready docs/guide/tutorial.md $(shell find q2_dbotu -name '*.py' -o -name '*.html' -o -name '*.js')
	rm -rf demo && mkdir demo
	.venv/bin/qiime dev refresh-cache
	cd demo && PATH="$(CURDIR)/.venv/bin:$$PATH" ../tools/run-tutorial
	for report in reads/visualization contaminants/visualization otus/visualization richness checks groups; do \
		.venv/bin/qiime tools export --input-path demo/$$report.qzv --output-path demo/reports/$${report%/*} || exit; \
	done
	touch $@

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

qiime-packages:
	@tools/apt-install $(QIIME_PACKAGES)

browser:
	@tools/apt-install chromium-headless-shell poppler-utils

.venv/ready: pyproject.toml | qiime-packages
	$(DEBIAN_PYTHON) -m venv --system-site-packages .venv
	.venv/bin/python -m pip install --quiet --editable '.[test,lint]'
	install tools/qiime .venv/bin/qiime
	touch $@

.venv-2024/ready: pyproject.toml tools/stack-2024.10.txt | qiime-packages
	tools/make-2024-venv .venv-2024
	.venv-2024/bin/python -m pip install --quiet --constraint tools/stack-2024.10.txt --editable . 'pytest>=8'
	touch $@

.venv-rachis/ready: pyproject.toml | qiime-packages
	tools/make-rachis-venv .venv-rachis
	.venv-rachis/bin/python -m pip install --quiet --editable . pytest
	touch $@

.venv-plain/ready: pyproject.toml | qiime-packages
	$(DEBIAN_PYTHON) -m venv .venv-plain
	.venv-plain/bin/python -m pip install --quiet --editable . pytest
	touch $@

clean:
	rm -rf $(ENVIRONMENTS) .peers demo build dist *.egg-info
