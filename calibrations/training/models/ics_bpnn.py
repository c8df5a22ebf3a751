"""CS-BPNN with the improved search: ever more nests are abandoned, and a weight out of bounds is drawn again."""

from .cs_bpnn import CsBpnn


class IcsBpnn(CsBpnn):
    label = "ICS-BPNN"
    abandon = (0.1, 0.75)
    redraw = True


REGRESSOR = IcsBpnn
