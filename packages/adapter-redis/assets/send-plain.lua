#!lua
-- uses: tickets, token
-- Stores runs of records that are due now and have no group or key. This is send.lua with only what they need.
-- ARGV: the sequence, then a label and a text for each run.

local TOKEN, sequence = KEYS[4], ARGV[1]
if recall(TOKEN, sequence) then return '' end

for argument = 2, #ARGV, 2 do
  local label = ARGV[argument]
  local count, priority = string.match(label, ' (%d+) %d+ (%-?%d+)$', 38)
  local place = takeNumbers(count)
  local number = hex(place)
  local ticket = ticketOf(label, now, 0, number, '', '')
  write('HSET', DATA, number, ARGV[argument + 1])
  write('ZADD', READY, scoreOf(priority, place), ticket)
  write('ZADD', IDS, '0', ticket)
  total = total + count
end

news = true
commit()
remember(TOKEN, sequence, '')
return ''
