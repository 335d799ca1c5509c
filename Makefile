# Three environments, each built on first use:
#   .venv         Debian's QIIME 2 2022.11, the oldest supported framework, with the qiime command
#   .venv-rachis  rachis, the current framework
#   .venv-plain   no QIIME 2 at all

DEBIAN_PYTHON := /usr/bin/python3
QIIME_PACKAGES := qiime q2cli q2-types q2templates q2-feature-table q2-metadata python3-venv
SCIENCE_TESTS := tests/stats tests/otu tests/richness tests/latent $(addprefix tests/test_,counts.py messages.py options.py taxonomy.py)
# The tests' matrices are small, and a pool of threads only slows them.
export OMP_NUM_THREADS := 1

.PHONY: test lint demo clean qiime-packages browser

test: lint browser .venv-rachis/ready .venv-plain/ready
	.venv/bin/qiime dev refresh-cache
	.venv/bin/python -m pytest
	NUMBA_CACHE_DIR=.venv-rachis/numba .venv-rachis/bin/python -m pytest
	NUMBA_CACHE_DIR=.venv-plain/numba NUMBA_BOUNDSCHECK=1 .venv-plain/bin/python -m pytest $(SCIENCE_TESTS)

demo: demo/ready
	@echo "The results are in demo/, and docs/guide/tutorial.md explains them. Open the reports in a browser:"
	@ls demo/reports/*/index.html

demo/ready: .venv/ready docs/guide/tutorial.md $(shell find q2_dbotu -name '*.py' -o -name '*.html' -o -name '*.js')
	rm -rf demo && mkdir demo
	.venv/bin/qiime dev refresh-cache
	cd demo && PATH="$(CURDIR)/.venv/bin:$$PATH" ../tools/run-tutorial
	for report in otus richness checks groups; do \
		.venv/bin/qiime tools export --input-path demo/$$report.qzv --output-path demo/reports/$$report || exit; \
	done
	touch $@

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

qiime-packages:
	@tools/apt-install $(QIIME_PACKAGES)

browser:
	@tools/apt-install chromium

.venv/ready: pyproject.toml | qiime-packages
	$(DEBIAN_PYTHON) -m venv --system-site-packages .venv
	.venv/bin/python -m pip install --quiet --editable '.[test,lint]'
	install tools/qiime .venv/bin/qiime
	touch $@

.venv-rachis/ready: pyproject.toml | qiime-packages
	tools/make-rachis-venv .venv-rachis
	.venv-rachis/bin/python -m pip install --quiet --editable '.[test]'
	touch $@

.venv-plain/ready: pyproject.toml | qiime-packages
	$(DEBIAN_PYTHON) -m venv .venv-plain
	.venv-plain/bin/python -m pip install --quiet --editable . pytest
	touch $@

clean:
	rm -rf .venv .venv-rachis .venv-plain .peers demo build dist *.egg-info
