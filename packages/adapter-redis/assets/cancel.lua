#!lua flags=allow-oom
-- uses: find
-- Deletes a ready or delayed record. Answers 1 if there was one.
-- ARGV: where to go on after, and the id.

if not takeBackLapsed() then return reply(nil, ARGV[1]) end
local found, after = findById(ARGV[2], ARGV[1], false)
if not found then return reply(nil, after) end

local entry = found.entry
local wasFirst = entry.turn ~= '' and frontOf(entry.line, '1') == entry.ticket
extract(found)
write('HDEL', DATA, entry.number)
total = total - 1
if wasFirst then advance({ entry.line }) end
return reply(1)
