#!lua
-- uses: records, token
-- Stores records of every kind. Returns those that met a duplicate, in JSON, or '' if none did.
-- ARGV: the sequence, the records' descriptions in JSON, then their texts.

local TOKEN, sequence = KEYS[7], ARGV[1]
local results = recall(TOKEN, sequence)
if results then return results end

local duplicates = storeRecords(cjson.decode(ARGV[2]), 3)
results = #duplicates > 0 and cjson.encode(duplicates) or ''
commit()
remember(TOKEN, sequence, results)
return results
