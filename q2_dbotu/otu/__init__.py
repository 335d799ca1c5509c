"""Distribution-based OTU calling: which sequences are one organism?"""

from q2_dbotu.otu.assign import assign_otus
from q2_dbotu.otu.membership import check_membership, list_members, list_representatives, merge_table

__all__ = ["assign_otus", "check_membership", "list_members", "list_representatives", "merge_table"]
