-- uses: state
-- A ticket describes an entry, and stands for it in every sorted set. Its fields are separated by one space each:
--   id from count size priority   the label, which the client makes
--   due lapses number turn line

-- A ready entry's score is its place in the order of joining, less this for each point of priority.
local PLACES = 2 ^ 46

-- Fixed width, so that numbers sort as text.
local function hex(number)
  return string.format('%012x', number)
end

local function ticketOf(label, due, lapses, number, turn, line)
  return string.format('%s %d %d %s %s %s', label, due, lapses, number, turn, line)
end

local function scoreOf(priority, place)
  return string.format('%d', place - priority * PLACES)
end
