// A viewer's columns, from the form that viewer.py gives them.

const ARRAYS = { uint16: Uint16Array, uint32: Uint32Array, int16: Int16Array, float64: Float64Array };
const SIGNS = { yes: 1, no: -1 }; // of a column of booleans
const NO_VALUE = -32768;

async function unpacked({ type, bytes }) {
  const inflated = new Blob([fromBase64(bytes)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(inflated).arrayBuffer());
  const width = ARRAYS[type].BYTES_PER_ELEMENT;
  const count = planes.length / width;
  const joined = new Uint8Array(planes.length);
  for (let plane = 0; plane < width; plane++) {
    for (let at = 0; at < count; at++) joined[at * width + plane] = planes[plane * count + at];
  }
  return new ARRAYS[type](joined.buffer);
}

function numberText(value, digits) {
  if (Number.isNaN(value)) return "";
  if (!Number.isFinite(value)) return value > 0 ? "inf" : "-inf";
  const rounded = digits ? Number(value.toPrecision(digits)) : value;
  return value && Math.abs(value) < 1e-4 ? rounded.toExponential() : String(rounded);
}

// It has `text(row)`, `number(row)`, and for text the distinct `texts` and each row's index among them in `codes`.
async function decodedColumn(column, floor) {
  const { name, texts, counts, digits } = column;
  if (texts) {
    const codes = await unpacked(column.codes);
    return { name, texts, counts, codes, text: (row) => texts[codes[row]], number: (row) => SIGNS[texts[codes[row]]] ?? NaN };
  }
  let number;
  if (column.values) {
    const values = await unpacked(column.values);
    number = (row) => values[row];
  } else {
    const [mantissas, exponents] = await Promise.all([column.mantissas, column.exponents].map(unpacked));
    number = (row) => (mantissas[row] === NO_VALUE ? NaN : Number(`${mantissas[row]}e${exponents[row]}`));
  }
  const mark = (value) => (value > 0 && value <= floor ? AT_MOST : "");
  return { name, number, text: (row) => mark(number(row)) + numberText(number(row), digits) };
}
