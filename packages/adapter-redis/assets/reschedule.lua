#!lua flags=allow-oom
-- uses: find
-- Gives a ready or delayed record a new time. Answers 1 if there was one.
-- ARGV: where to go on after; the id, or else '' and the line of a unique key; then the delay, or else '' and the time.

local id, line, due = ARGV[2], ARGV[3], tonumber(ARGV[5]) or now + ARGV[4]

local function findByKey()
  local first, second = frontOf(line, '2')
  if not first then return nil end
  local entry = parse(second or first)
  local where, score = locate(entry)
  if where ~= 'held' then return { entry = entry, position = 1, where = where, score = score } end
end

if not takeBackLapsed() then return reply(nil, ARGV[1]) end
-- One that has fallen due has joined its group, and must keep that place.
local nextDue = promoteDue()
local found, after
if id == '' then found = findByKey() else found, after = findById(id, ARGV[1], false) end
if not found then return reply(nil, after) end

local entry = found.entry
if entry.line ~= '' and entry.turn == '' and nextDue and nextDue <= now then return reply(nil, ARGV[1]) end
local text = entry.count > 1 and recordsOf(entry)[found.position]
extract(found)
if text then
  write('HDEL', DATA, entry.number)
  entry = create(text, id, '', 1, entry.priority, due, '', '')
  entry.lapses = found.entry.lapses
end
entry.due = due
enqueue(entry)
news = true
return reply(1)
