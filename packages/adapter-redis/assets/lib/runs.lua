-- uses: entries
-- The records of a run. A set of them is a 32-bit mask, whose lowest bit is the first record.

local SEPARATOR = '\30\n'

local function maskOfFirst(count)
  return count == 32 and -1 or bit.tobit(2 ^ count - 1)
end

local function has(mask, position)
  return bit.band(mask, bit.lshift(1, position - 1)) ~= 0
end

local function countOf(mask)
  if mask == 1 then return 1 elseif mask == -1 then return 32 end
  local count = 0
  while mask ~= 0 do
    mask, count = bit.band(mask, mask - 1), count + 1
  end
  return count
end

-- Always `count` texts, however damaged the run is. The client splits a run in the same way.
local function recordsOf(entry)
  if entry.records then return entry.records end
  local text, records, start = read('HGET', DATA, entry.number) or '', {}, 1
  if entry.count == 1 then return { text } end
  for position = 1, entry.count do
    local stop = position < entry.count and string.find(text, SEPARATOR, start, true) or #text + 1
    records[position], start = string.sub(text, start, stop - 1), stop + #SEPARATOR
  end
  entry.records = records
  return records
end

-- Copies the masked records of a run into new ready entries of at most `most` records, which keep their places.
local function carve(run, score, mask, most)
  local records, first = recordsOf(run), nil
  for last = 1, run.count do
    first = has(mask, last) and (first or last) or nil
    if first and (last == run.count or not has(mask, last + 1) or last - first + 1 == most) then
      local text = table.concat(records, SEPARATOR, first, last)
      local piece = create(text, run.id, run.from, last - first + 1, run.priority, run.due, '', '')
      piece.lapses = run.lapses
      index(piece)
      write('ZADD', READY, string.format('%d', score + first - 1), piece.ticket)
      news, first = true, nil
    end
  end
end
