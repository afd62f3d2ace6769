#!lua flags=allow-oom
-- uses: find
-- Answers with a record's state, its due time and its text.
-- ARGV: where to go on after, and the id.

if not takeBackLapsed() then return reply(nil, ARGV[1]) end
local found, after = findById(ARGV[2], ARGV[1], true)
if not found then return reply(nil, after) end

local state = 'ready'
if found.where == 'held' then state = 'active' end
if found.where == 'delayed' and found.score + 0 > now then state = 'delayed' end
return reply({ state, found.entry.due + 0, recordsOf(found.entry)[found.position] })
