create role shop login password 'demo';
create role health login password 'demo';
create database demo owner shop;
