export const CAPABILITIES = ['lapses', 'priority', 'unique', 'groups', 'lookup', 'registry'] as const;
