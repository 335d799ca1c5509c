# Runs LinDA or ZicoSeq on each CSV file named, whose columns are group, any covariate, and the counts.
# Beside each it writes the features' family-wise p-values and q-values, and the CPU seconds taken.
arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
permutations <- as.integer(arguments[2])
suppressMessages(library(if (peer == "LinDA") "MicrobiomeStat" else "GUniFrac", character.only = TRUE))

linda_verdicts <- function(counts, meta) {
  formula <- paste("~", paste(names(meta), collapse = " + "))
  tests <- linda(counts, meta, formula = formula, feature.dat.type = "count", verbose = FALSE)$output$group
  cbind(p.adjust(tests$pvalue, "holm"), tests$padj)[match(rownames(counts), rownames(tests)), ]
}

zicoseq_verdicts <- function(counts, meta) {
  fit <- ZicoSeq(meta, counts, "group", adj.name = if (ncol(meta) > 1) "covariate", feature.dat.type = "count",
                 perm.no = permutations, is.fwer = TRUE, verbose = FALSE)
  cbind(fit$p.adj.fwer[rownames(counts)], fit$p.adj.fdr[rownames(counts)])
}

for (path in arguments[-(1:2)]) {
  data <- read.csv(path, row.names = 1)
  is_meta <- names(data) %in% c("group", "covariate")
  set.seed(0)
  start <- proc.time()
  verdicts <- try((if (peer == "LinDA") linda_verdicts else zicoseq_verdicts)(t(data[!is_meta]), data[is_meta]))
  if (inherits(verdicts, "try-error")) verdicts <- matrix(NA, sum(!is_meta), 2)
  write.csv(cbind(verdicts, sum((proc.time() - start)[1:2])), paste0(path, ".out"), row.names = FALSE)
}
