"""The reader for Excel workbooks, using calamine. Hidden rows and columns are read, but hidden sheets are not."""

import io
from collections.abc import Iterator
from itertools import chain

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from indexer.errors import ParseError
from indexer.ingest import reasons
from indexer.ingest.readers.document import Document
from indexer.ingest.readers.office.number_formats import format_value
from indexer.ingest.readers.office.package import Package
from indexer.ingest.readers.office.sheet_details import SheetDetails, read_xls_details, read_xlsx_details


def read_workbook(data: bytes, kind: str, package: Package | None = None) -> Document:
    """Read a workbook, with a section for each visible sheet and a block for each row.

    `package` is `data` opened as a zip file, or None for xls. `kind` is used only in error messages.
    """
    document = Document()
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            sheets = [sheet for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheet_names = [sheet.name for sheet in sheets]
            if package is None:
                details_by_sheet = read_xls_details(data, sheet_names)
            else:
                details_by_sheet = read_xlsx_details(package, sheet_names)
            for sheet in sheets:
                if sheet.typ == SheetTypeEnum.WorkSheet:
                    details = details_by_sheet.get(sheet.name, SheetDetails())
                    document.add_sheet(sheet.name, _iter_rows(workbook, sheet.name, details))
    except PasswordError:
        return Document(skip_reason=reasons.PASSWORD_REQUIRED)
    except CalamineError as error:
        raise ParseError(f"a damaged {kind} file, or one with too large a sheet", f"({error})") from error
    document.add_sheet_notes(chain.from_iterable(details.notes for details in details_by_sheet.values()))
    return document


def _iter_rows(workbook: CalamineWorkbook, sheet_name: str, details: SheetDetails) -> Iterator[list[str]]:
    """Yield the displayed text of the cells of each row, starting at the first column that has a value."""
    sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
    if sheet.start is None:
        return
    _, first_column_index = sheet.start
    for row_index, values in enumerate(sheet.iter_rows()):  # iter_rows starts at row 0, even if that row is empty
        row_formats = details.number_formats.get(row_index, {})
        yield [
            format_value(value, row_formats.get(column_index, ""))
            for column_index, value in enumerate(values, first_column_index)
        ]
