select * from {{ ref('monthly_fines') }} where cents < 0
