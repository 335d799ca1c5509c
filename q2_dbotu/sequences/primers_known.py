"""Widely used primers, under their usual names, each written 5' to 3'. Inosine is written N.

Once a primer has been cut, reads may begin at or near the site of another, which is then part of the gene. So some
primers are preceded, in lower case, by the gene's bases back to the nearest other primer: twelve of them at most.
"""

from typing import NamedTuple


class Primer(NamedTuple):
    name: str
    sequence: str  # IUPAC codes
    is_reverse: bool = False  # it starts the strand opposite to the gene's
    gene: str = ""
    gene_before: str = ""  # IUPAC codes


# Each gene's forward primers, and its reverse ones.
_PRIMERS = {
    "16S": (
        {
            "27F": "AGRGTTYGATYMTGGCTCAG",
            "338F": "ACTCCTACGGGAGGCAGCAG",
            "341F": "CCTACGGGNGGCWGCAG",
            "Pro341F": "CCTACGGGNBGCASCAG",
            "PRK341F": "CCTAYGGGRBGCASCAG",
            "CYA359F": "tGGGGAATYTTCCGCAATGGG",
            "515F": "GTGYCAGCMGCCGCGGTAA",
            "519F": "CAGCMGCCGCGGTAA",
            "563F": "ttrnycggawtyAYTGGGYDTAAAGNG",
            "784F": "AGGATTAGATACCCTGGTA",
            "799F": "AACMGGATTAGATACCCKG",
            "926F": "AAACTYAAAKGAATTGRCGG",
            "967F": "tttaattcgawgCAACGCGAAGAACCTTACC",
            "B969F": "taattcgawgcaACGCGHNRAACCTTACC",
            "1115F": "CAACGAGCGCAACCCT",
            "SSU1ArF": "TCCGGTTGATCCYGCBRG",
            "Arch344F": "ACGGGGYGCAGCAGGCGCGA",
            "Arch349F": "GYGCASCAGKCGMGAAW",
            "A956F": "TYAATYGGANTCAACRCC",
        },
        {
            "338R": "TGCTGCCTCCCGTAGGAGT",
            "519R": "GWATTACCGCGGCKGCTG",
            "534R": "ATTACCGCGGCTGCTGG",
            "CYA781R": "GACTACWGGGGTATCTAATCCCWTT",
            "802R": "TACNVGGGTATCTAATCC",
            "805R": "GACTACHVGGGTATCTAATCC",
            "806R": "GGACTACNVGGGTWTCTAAT",
            "907R": "CCGTCAATTCMTTTRAGTTT",
            "926R": "CCGYCAATTYMTTTRAGTTT",
            "1046R": "CGACRRCCATGCANCACCT",
            "1061R": "CRRCACGAGCTGACGAC",
            "1115R": "AGGGTTGCGCTCGTTG",
            "1193R": "ACGTCATCCCCACCTTCC",
            "1391R": "wgyGACGGGCGGTGWGTRCA",
            "1392R": "wgygACGGGCGGTGTGTRC",
            "BA1406R": "wgygACGGGCRGTGWGTRCAA",
            "1492R": "RGYTACCTTGTTACGACTT",
            "SSU520R": "GCTACGRRYGYTTTARRC",
            "Arch519R": "TTACCGCGGCKGCTG",
            "Arch915R": "GTGCTCCCCCGCCAATTCCT",
            "Arch1041R": "GGCCATGCACCWCCTCTC",
            "A1401R": "wgygacgggCRGTGWGTRCAAGGRGCA",
        },
    ),
    "23S": ({"p23SrV_f1": "GGACAGAAAGACCCTATGAA"}, {"p23SrV_r1": "TCAGCCTGTTATCCCTAGAG"}),
    "18S": (
        {
            "EukA": "AACCTGGTTGATCCTGCCAGT",
            "SSU_F04": "catatGCTTGTCTCAAAGATTAAGCC",
            "NS31": "TTGGAGGGCAAGTCTGGTGCC",
            "Uni18S": "AGGGCAAKYCTGGTGCCAGC",
            "3NDf": "GGCAAGTCTGGTGCCAG",
            "TAReuk454FWD1": "CCAGCASCYGCGGTAATTCC",
            "F-566": "CAGCAGCCGCGGTAATTCC",
            "WANDA": "agCAGCCGCGGTAATTCCAGCT",
            "E572F": "agCYGCGGTAATTCCAGCTC",
            "528F": "agccGCGGTAATTCCAGCTCCAA",
            "574*F": "agccgCGGTAAYTCCAGCTCYV",
            "616*F": "aagttgttgcagTTAAARVGYTCGTAGTYG",
            "AMV4.5NF": "tgttgcagttaaAAGCTCGTAGTTGAATTTCG",
            "NF1": "GGTGGTGCATGGCCGTTCTTAGTT",
            "Euka02-F": "ggtggagygaTTTGTCTGSTTAATTSCG",
            "FF390": "CGATAACGAACGAGACCT",
            "1389F": "TTGTACACACCGCCC",
            "1391F": "GTACACACCGCCCGTC",
        },
        {
            "SSU_R22": "GCCTGCTGCCTTCCTTGGA",
            "706R": "AATCCRAGAATTTCACCTCT",
            "AMDGR": "CCCAACTATCCCTATTAATCAT",
            "TAReukREV3": "ayccccyaACTTTCGTTCTTGATYRA",
            "E1009R": "AYGGTATCTRATCRTCTTYG",
            "Uni18SR": "GRCGGTATCTRATCGYCTT",
            "AML2": "GAACCCAAACACTTTGGTTTCC",
            "UNonMet-R": "TTTAAGTTTCAGCCTTGCG",
            "1132R": "CCGTCAATTHCTTYAART",
            "R-1200": "CCCGTGTTGAGTCAAATTAAGC",
            "Euka02-R": "CACAGACCTGTTATTGC",
            "18Sr2b": "acgggcggtgtgTACAAAGGGCAGGGACGTAAT",
            "FR1": "ANCCATTCAATCGGTANT",
            "EukBr": "TGATCCTTCTGCAGGTTCACCTAC",
            "1510R": "CCTTCYGCAGGTTCACCTAC",
        },
    ),
    "ITS": (
        {
            "ITS1F": "CTTGGTCATTTAGAGGAAGTAA",
            "ITS1-F_KYO1": "CTHGGTCATTTAGAGGAASTAA",
            "ITS1-F_KYO2": "TAGAGGAAGTAAAAGTCGTAA",
            "ITS5": "GGAAGTAAAAGTCGTAACAAGG",
            "ITS6": "GAAGGTGAAGTCGTAACAAGG",
            "ITS1": "tyTCCGTAGGTGAACCTGCGG",
            "ITS1FI2": "tytccgtaggtGAACCWGCGGARGGATCA",
            "BITS": "ytccgtaggtgaACCTGCGGARGGATCA",
            "5.8S-Fun": "AACTTTYRRCAAYGGATCWCT",
            "ITS3": "tggytctsGCATCGATGAAGAACGCAGC",
            "ITS3_KYO1": "tggytctsgcAHCGATGAAGAACRYAG",
            "ITS3_KYO2": "ggytctsgcatcGATGAAGAACGYAGYRAA",
            "fITS9": "sgcatcgatgaaGAACGCAGCRAANNGYGA",
            "ITS-S2F": "raaATGCGATACTTGGTGTGAAT",
            "ITS-DINO": "tanntrrtGTGAATTGCAGAACTCCGTG",
            "SYM_VAR_5.8S2": "tanntrrtgtGAATTGCAGAACTCCGTGAACC",
            "fITS7": "tgcagaatycmGTGARTCATCGAATCTTTG",
            "gITS7": "tgcagaatycmGTGARTCATCGARTCTTTG",
            "ITS86F": "tgcagaatycmGTGAATCATCGAATCTTTGAA",
            "NC1": "ACGTCTGGTTCAGGGTTGTT",
        },
        {
            "B58S3": "sagarccaaGAGATCCRTTGYTRAAAGTT",
            "Fung02-R": "sagarcCAAGAGATCCGTTGYTGAAAGTK",
            "ITS2": "GCTGCGTTCTTCATCGATGC",
            "ITS2_KYO2": "TTYRCTRCGTTCTTCATC",
            "5.8S": "CGCTGCGTTCTTCATCG",
            "ITS-S3R": "GACGCTTCTCCAGACTACAAT",
            "SYM_VAR_REV": "CGGGTTCWCTTGTYTGACTTCATGC",
            "ITS4": "TCCTCCGCTTATTGATATGC",
            "ITS4ngsUni": "CCTSCSCTTANTDATATGC",
            "ITS4-Fun": "AGCCTCCGCTTATTGATATGCTTAART",
            "ITS2rev2": "CCTCCGCTTACTTATATGCTT",
            "NC2": "TTAGTTTCTTTTCCTCCGCT",
        },
    ),
    "28S": (
        {"LR0R": "ACCCGCTGAACTTAAGC", "NL1": "GCATATCAATAAGCGGAGGAAAAG"},
        {"NL4": "GGTCCGTGTTTCAAGACGG", "FLR2": "TCGTTTAAAGCCATTACGTC", "LR5": "TCCTGAGGGAAACTTCG"},
    ),
    "COI": (
        {
            "LCO1490": "GGTCAACAAATCATAAAGATATTGG",
            "fwhF1": "YTCHACWAAYCAYAARGAYATYGG",
            "Uni-MinibarF1": "TCCACTAATCACAARGATATTGGTAC",
            "ZBJ-ArtF1c": "AGATATTGGAACWTTATATTTTATTTTTGG",
            "BF2": "GCHCCHGAYATRGCHTTYCC",
            "BF3": "CCHGAYATRGCHTTYCCHCG",
            "mlCOIintF": "GGWACWGGWTGAACWGTWTAYCCYCC",
            "mlCOIintF-XT": "GGWACWRGWTGRACWNTNTAYCCYCC",
            "fwhF2": "GGDACWGGWTGAACWGTWTAYCCHCC",
            "BF1": "ACWGGWTGRACWGTNTAYCC",
        },
        {
            "Uni-MinibarR1": "GAAAATCATAATGAAGGCATGAGC",
            "ZBJ-ArtR2c": "WACTAATCAATTWCCAAATCCTCC",
            "CO1-CFMRa": "GGWACTAATCAATTTCCAAATCC",
            "mlCOIintR": "GGRGGRTASACSGTTCASCCSGTSCC",
            "EPTDr2n": "CAAACAAATARDGGTATTCGDTY",
            "fwhR2n": "GTRATWGCHCCDGCTARWACWGG",
            "BR1": "ARYATDGTRATDGCHCCDGC",
            "HCO2198": "TAAACTTCAGGGTGACCAAAAAATCA",
            "jgHCO2198": "TANACYTCNGGRTGNCCRAARAAYCA",
            "BR2": "TCDGGRTGNCCRAARAAYCA",
        },
    ),
    "12S": (
        {
            "MiFish-U-F": "GTCGGTAAAACTCGTGCCAGC",
            "MiMammal-U-F": "GGGTTGGTAAATTTCGTGCCAGC",
            "Elas02-F": "GTTGGTHAATCTCGTGCCAGC",
            "Tele02-F": "AAACTCGTGCCAGCCACC",
            "12S-V5-F": "ACTGGGATTAGATACCCC",
            "12S-V5-F2": "TTAGATACCCCACTATGC",
            "teleo_F": "ACACCGCCCGTCACTCT",
            "batra_F": "ACACCGCCCGTCACCCT",
        },
        {
            "MiFish-U-R": "CATAGTGGGGTATCTAATCCCAGTTTG",
            "Elas02-R": "CATAGTAGGGTATCTAATCCTAGTTTG",
            "Tele02-R": "GGGTATCTAATCCCAGTTTG",
            "12S-V5-R": "TAGAACAGGCTCCTCTAG",
            "teleo_R": "CTTCCGGTACACTTACCATG",
            "batra_R": "GTAYACTTACCATGTTACGACTT",
        },
    ),
    "mitochondrial 16S": (
        {
            "16Sar": "CGCCTGTTTATCAAAAACAT",
            "MarVer3F": "AGACGAGAAGACCCTRTG",
            "Vert-16S-eDNA-F1": "AGACGAGAAGACCCYDTGGAGCTT",
            "Inse01-F": "RGACGAGAAGACCCTATARA",
            "Mamm02-F": "CGAGAAGACCCTRTGGAGCT",
            "Fish16sF/D": "GACCCTATGGAGCTTTAGAC",
            "16Smam1": "CGGTTGGGGTGACCTCGGA",
        },
        {
            "Mamm02-R": "CCGAGGTCRCCCCAACC",
            "16Smam2": "GCTGTTATCCCTAGGGTAACT",
            "16s2R": "CGCTGTTATCCCTADRGTAACT",
            "Inse01-R": "ACGCTGTTATCCCTAARGTA",
            "MarVer3R": "GGATTGCGCTGTTATCCC",
            "Vert-16S-eDNA-R1": "GATCCAACATCGAGGTCGTAA",
            "16Sbr": "CCGGTCTGAACTCAGATCACGT",
        },
    ),
    "trnL": (
        {"trnL-c": "CGAAATCGGTAGACGCTACG", "trnL-g": "GGGCAATCCTGAGCCAA"},
        {"trnL-h": "CCATTGAGTCTCTGCACCTATC", "trnL-d": "GGGGATAGAGGGACTTGAAC"},
    ),
    "rbcL": (
        {"rbcLa-F": "ATGTCACCACAAACAGAGACTAAAGC", "Diat_rbcL_708F": "AGGTGAAGTTAAAGGTTCWTAYTTAAA"},
        {"rbcLr506": "AGGGGACGACCATACTTGTTCA", "rbcLa-R": "GTAAAATCAAGTCCACCRCG", "R3": "CCTTCTAATTTACCWACWACTG"},
    ),
    "bacterial amoA": ({"amoA-1F": "GGGGTTTCTACTGGTGGT"}, {"amoA-2R": "CCCCTCKGSAAAGCCTTCTTC"}),
    "archaeal amoA": (
        {"Arch-amoAF": "STAATGGTCTGGCTTAGACG", "CrenamoA23f": "ATGGTCTGGCTWAGACG"},
        {"Arch-amoAR": "GCGGCCATCCATCTGTATGT", "CrenamoA616r": "GCCATCCATCTGTATGTCCA"},
    ),
    "nxrB": ({"nxrB169f": "TACATGTGGTGGAACA"}, {"nxrB638r": "CGGTTCTGGTCRATCA"}),
    "nifH": (
        {"PolF": "TGCGAYCCSAARGCBGACTC", "nifH1": "TGYGAYCCNAARGCNGA"},
        {"PolR": "ATSGCCATCATYTCRCCGGA", "nifH2": "ADNGCCATCATYTCNCC"},
    ),
    "nirK": ({"F1aCu": "ATCATGGTSCTGCCGCG"}, {"R3Cu": "GCCTCGATCAGRTTGTGGTT"}),
    "nirS": ({"cd3aF": "GTSAACGTSAAGGARACSGG"}, {"R3cd": "GASTTCGGRTGSGTCTTGA"}),
    "nosZ": ({"nosZ2F": "CGCRACGGCAASAAGGTSMSSGT"}, {"nosZ2R": "CAKRTGCAKSGCRTGGCAGAA"}),
    "pmoA": ({"A189f": "GGNGACTGGGACTTCTGG"}, {"mb661r": "CCGGMGCAACGTCYTTACC"}),
    "mcrA": (
        {"MLf": "GGTGGTGTMGGATTCACACARTAYGCWACAGC", "mlas": "GGTGGTGTMGGDTTCACMCARTA"},
        {"MLr": "TTCATTGCRTAGTTWGGRTAGTT", "mcrA-rev": "CGTTCATBGCGTAGTTVGGRTAGT"},
    ),
}
# These begin where another primer ends, so that no bases of the gene need come before them.
ADJOINING = {"519F", "TAReuk454FWD1", "F-566", "WANDA", "UNonMet-R", "FF390", "ITS-S2F", "NL1"}

KNOWN_PRIMERS = tuple(
    Primer(name, "".join(filter(str.isupper, text)), is_reverse, gene, "".join(filter(str.islower, text)).upper())
    for gene, strands in _PRIMERS.items()
    for is_reverse, primers in zip((False, True), strands, strict=True)
    for name, text in primers.items()
)
