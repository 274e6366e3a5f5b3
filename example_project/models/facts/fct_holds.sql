{{ config(materialized='incremental', unique_key='hold_id', tags=['hourly']) }}

select * from {{ ref('stg_holds') }}
{% if is_incremental() %}
where coalesce(collected_at, placed_at) > (select max(placed_at) from {{ this }})
{% endif %}
