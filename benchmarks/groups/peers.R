# Runs LinDA, ZicoSeq or limma on each CSV file named, whose columns are group, any covariate or subject, and the counts.
# Beside each it writes the features' family-wise p-values and q-values, the CPU seconds taken, and normal scores.
arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
permutations <- as.integer(arguments[2])
suppressMessages(library(c(LinDA = "MicrobiomeStat", ZicoSeq = "GUniFrac", limma = "limma")[[peer]], character.only = TRUE))

linda_verdicts <- function(counts, meta) {
  formula <- paste("~", paste(names(meta), collapse = " + "))
  tests <- linda(counts, meta, formula = formula, feature.dat.type = "count", verbose = FALSE)$output$group
  scores <- -qnorm(tests$pvalue / 2) * sign(tests$stat)
  cbind(p.adjust(tests$pvalue, "holm"), tests$padj, scores)[match(rownames(counts), rownames(tests)), ]
}

zicoseq_verdicts <- function(counts, meta) {
  fit <- ZicoSeq(meta, counts, "group", adj.name = if (ncol(meta) > 1) "covariate", feature.dat.type = "count",
                 perm.no = permutations, is.fwer = TRUE, verbose = FALSE)
  cbind(fit$p.adj.fwer[rownames(counts)], fit$p.adj.fdr[rownames(counts)], NA)
}

# The moderated t test of centred log ratios.
limma_verdicts <- function(counts, meta) {
  if (!is.null(meta$subject)) meta$subject <- factor(meta$subject)
  fit <- eBayes(lmFit(scale(log(counts + 0.5), scale = FALSE), model.matrix(~ ., meta)))
  cbind(p.adjust(fit$p.value[, "group"], "holm"), p.adjust(fit$p.value[, "group"], "BH"), NA)
}

for (path in arguments[-(1:2)]) {
  data <- read.csv(path, row.names = 1)
  is_meta <- names(data) %in% c("group", "covariate", "subject")
  set.seed(0)
  start <- proc.time()
  counts <- t(data[!is_meta])
  is_seen <- rowSums(counts) > 0
  verdicts <- matrix(NA, nrow(counts), 3)
  try(verdicts[is_seen, ] <- get(paste0(tolower(peer), "_verdicts"))(counts[is_seen, ], data[is_meta]))
  seconds <- sum((proc.time() - start)[1:2])
  write.csv(cbind(verdicts[, 1:2], seconds, verdicts[, 3]), paste0(path, ".out"), row.names = FALSE)
}
