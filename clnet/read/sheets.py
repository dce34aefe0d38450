"""Opening a table that is no matrix: a text file or a workbook's first sheet, packed or not."""

from clnet.read import archive
from clnet.read.detect import is_hdf5, is_workbook, refuse_other_formats
from clnet.read.formats import xlsx
from clnet.read.options import ReadOptions
from clnet.read.source import Source
from clnet.read.table.coded import Cells
from clnet.read.text import Text, is_text


def read_cells(source: Source, options: ReadOptions) -> Cells:
    """Read a table's cells. Of the options, only the encoding and the decimal mark apply."""
    refuse_other_formats(source)
    if is_hdf5(source.head):
        source.log.fail("this is HDF5, and no list or small table. If it is the matrix, give it as INPUT.")
    if not archive.is_archive(source.head):
        if not is_text(source.head):
            source.log.fail("this is a binary file. Save the table as tab-separated text, or as .xlsx.")
        return Cells.of_text(Text(source, options.encoding), options.decimal, source.log)
    with archive.files_in(source) as files:
        if len(files) == 1:
            with next(iter(files.values()))() as member:
                return read_cells(member, options)
        if not is_workbook(files):
            source.log.fail("this is an archive of several files. Unpack it, and name the table in it.")
    with xlsx.sheet_lines(source, ReadOptions(), first=True) as (lines, log, _):
        return Cells.of_lines(lines, "point", log, "\t")
